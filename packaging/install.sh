#!/bin/sh
# Add this bundle to the user's menus and file associations. The bundle stays where it is.
set -eu
bundle=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
program=$HOME/.local/bin/tensorplan

mkdir -p "$HOME/.local/bin" "$data/applications"
ln -sf "$bundle/tensorplan" "$program"
install -Dm644 "$bundle/tensorplan.svg" "$data/icons/hicolor/scalable/apps/tensorplan.svg"
install -Dm644 "$bundle/tensorplan-mime.xml" "$data/mime/packages/tensorplan.xml"
{
    grep -v '^Exec=' "$bundle/tensorplan.desktop"
    printf 'Exec="%s" open %%f\n' "$program"
} > "$data/applications/tensorplan.desktop"

# A desktop that lacks these tools reads the folders itself.
if command -v update-mime-database > /dev/null; then update-mime-database "$data/mime"; fi
if command -v update-desktop-database > /dev/null; then update-desktop-database "$data/applications"; fi
echo "Installed $program and its desktop entry."
