"""The choice of a device: a profile, one of this machine's, or a file."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QComboBox, QFileDialog

import tensorplan as tp
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.session import Session

_FROM_FILE = "Profile or clinfo file…"


class DeviceBox(QComboBox):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._devices: list[tp.Device] = [
            device for device in tp.profiles(on_error=lambda _: None) if device.id != "generic"
        ]
        self._has_asked = False
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(15)
        self.activated.connect(self._choose)
        for signal in (session.settings_changed, session.opened):
            signal.connect(self._show)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason) and self.isVisible():
            self._list_live_devices()
        super().focusInEvent(event)

    def showPopup(self) -> None:
        self._list_live_devices()
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()

    def _list_live_devices(self) -> None:
        """Ask the driver for its devices. That is slow, so it waits until the user opens the list."""
        if not self._has_asked:
            self._has_asked = True
            self._session.activities.start(
                Activity.LISTING_DEVICES, "Looking for devices", lambda job: tp.devices(cancel=job.cancel), self._add
            )

    def _add(self, live: list[tp.Device]) -> None:
        self._devices += (device for device in live if device not in self._devices)
        self._show()

    def _show(self) -> None:
        wanted, problem = self._session.settings.device, self._session.problem
        chosen = wanted if isinstance(wanted, tp.Device) else problem.device if wanted and problem else None
        if chosen and chosen not in self._devices:
            self._devices.append(chosen)
        is_gpu = problem is not None and problem.delegation is not None
        names = (f"{device.name} (this machine)" if device.is_live else device.name for device in self._devices)
        self.clear()
        self.addItems(["Generic GPU" if is_gpu else "None", *names, _FROM_FILE])
        self.setCurrentIndex(self._devices.index(chosen) + 1 if chosen else 0)

    def _choose(self, place: int) -> None:
        device: tp.Device | str | None = self._devices[place - 1] if 0 < place <= len(self._devices) else None
        if place > len(self._devices):
            device, _ = QFileDialog.getOpenFileName(self, "Open a device profile, or the output of clinfo")
            if not device:
                self._show()
                return
        target = self._session.settings.model_target
        if target is tp.find_target():  # the default target follows the device
            target = tp.find_target(device=device)
        self._session.change(device=device, target=target.name)
