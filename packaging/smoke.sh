#!/bin/sh
# Use an installed tensorplan from outside the checkout: compare a model, fit it, verify it, draw it, and open the window.
# Usage: packaging/smoke.sh PROGRAM
set -eu
program=$(realpath "$1")
examples=$(realpath "$(dirname "$0")/../resources/tensorplan_resources/examples")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$examples/unet_like.tflite" model.tflite
cp "$examples/../../../packaging/relu.onnx" .
export XDG_CONFIG_HOME="$work/config"

"$program" compare model.tflite --json | grep -q '"total": 2621440'
"$program" verify model.tflite --target gpu --precision fp16 --json | grep -q '"verdict": "fits"'
"$program" fit model.tflite --target xnnpack --budget 2.5MiB -o fitted.tflite --json | grep -q '"checked": "LiteRT"'
"$program" compare relu.onnx --target onnxruntime --budget 8MiB --json | grep -q '"basis": "onnxruntime'
"$program" plan model.tflite --input image=1x128x128x3 -o plan.png
test -s plan.png

# The window remembers a file once it has shown it.
QT_QPA_PLATFORM=${QT_QPA_PLATFORM:-offscreen} "$program" model.tflite &
window=$!
for _ in $(seq 600); do
    if grep -qs model.tflite config/tensorplan/window.json || ! kill -0 $window; then break; fi
    sleep 0.1
done
sleep 2
kill $window
# It finishes what it is compiling, and writes that beside the program. The caller may remove that folder next.
wait $window || test $? = 143  # ended by the signal, and not by a crash
grep -q model.tflite config/tensorplan/window.json
echo "$program compares, fits, verifies, draws and opens its window."
