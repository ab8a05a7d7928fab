"""Does to the real window what a person would."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeySequence, QMouseEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from gpu_models import Net

RECORDS = "id,first,last,size\n<b>a</b>,0,1,32\nb,1,2,8\nc,2,3,16\n"
LONG_REPLAY = "first,last,size\n" + "".join(f"{task},{task},{2**27}\n" for task in range(900))
LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 180_000  # the first comparison compiles


def layers(folder, count):
    """Equal layers, named as TensorFlow names them."""
    net, last = Net(folder, x=[1, 8, 8, 4]), "x"
    for layer in range(count):
        ends = "attn/proj/Conv2D", "attn/Relu", "attn/Softmax", "out/Conv2D"
        wide, bent, shares, narrow = (f"net/layer.{layer}/{end}" for end in ends)
        net.conv(last, wide, 16).op("RELU", [wide], bent).op("SOFTMAX", [bent], shares).conv(shares, last := narrow, 4)
    return net.op("ABS", [last], "y").write()


class User:
    def __init__(self, qtbot, monkeypatch, window):
        self.qtbot, self.monkeypatch, self.window = qtbot, monkeypatch, window
        self.session, self.space = window.session, window.workspace
        self.canvas = self.space.timeline.canvas

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.session.activities.progress, timeout=PATIENCE)

    def open(self, path):
        self.window.files.open(path)
        self.wait()

    def press(self, keys):
        self.qtbot.keySequence(self.window.focusWidget() or self.window, QKeySequence(keys))

    def click(self, widget):
        self.qtbot.mouseClick(widget, LEFT)

    def command(self, name, save_as=None):
        """From the menu, with this answer to the file dialog."""
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(save_as or ""), ""))
        action = self.window.menus.actions[name]
        assert action.isEnabled()
        action.trigger()
        self.wait()

    def will_answer(self, button):
        """Returns the questions that get asked."""
        asked = []
        answer = getattr(QMessageBox.StandardButton, button)
        self.monkeypatch.setattr(QMessageBox, "question", lambda *question: asked.append(question) or answer)
        return asked

    def pick(self, box, text):
        box.showPopup()
        index = box.model().index(box.findText(text), 0)
        assert index.isValid()
        box.view().setCurrentIndex(index)
        self.qtbot.keyClick(box.view(), Qt.Key.Key_Return)
        with self.qtbot.waitActive(self.window):  # there is no window manager to do it
            self.window.activateWindow()
        self.wait()

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    @staticmethod
    def rows(view):
        model = view.model()
        cells = (
            [model.index(row, col).data() for col in range(model.columnCount())] for row in range(model.rowCount())
        )
        return {first: rest for first, *rest in cells}

    def click_row(self, view, name):
        index = view.model().index(list(self.rows(view)).index(name), 0)
        view.scrollTo(index)
        self.qtbot.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())

    def choose(self, strategy):
        self.window.workspace.reveal("Strategies")
        view, item = self.space.strategies.view, self.space.strategies.items[strategy]
        view.scrollToItem(item)
        self.qtbot.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(item).center())
        self.wait()

    def strategies(self):
        return {name: [item.text(place) for place in range(4)] for name, item in self.space.strategies.items.items()}

    @staticmethod
    def marked(view):
        return [index.data() for index in view.selectedIndexes()][:1]

    @staticmethod
    def read(text):
        return " ".join(text.toPlainText().replace("\N{ZERO WIDTH SPACE}", "").split())

    def follow(self, text, words):
        """Click on these words."""
        self.qtbot.wait(10)
        cursor = text.document().find(words)
        assert not cursor.isNull()
        cursor.setPosition(cursor.selectionStart() + 1)
        text.setTextCursor(cursor)
        text.ensureCursorVisible()
        self.qtbot.mouseClick(text.viewport(), LEFT, pos=text.cursorRect(cursor).center())

    def headline(self):
        return self.window.answer.headline.text()

    def caveat(self):
        return self.window.answer.caveat.text()

    def needs(self):
        return {need.title: need.total for need in self.window.answer.bar.needs}

    def change(self):
        return self.window.answer.bar.change

    def take_offer(self, words):
        (button,) = (button for text, button in self.window.answer.offers.buttons.items() if text.startswith(words))
        self.click(button)
        self.wait()

    def point(self, task, height, plot=None):
        self.qtbot.wait(10)
        self.canvas.grab()  # a view takes its new range when it is next painted
        return self.canvas.mapFromScene((plot or self.canvas.main).vb.mapViewToScene(QPointF(task, height)))

    def hover(self, task, height):
        self.qtbot.wait(30)  # pyqtgraph drops mouse moves that come too close together
        viewport, point, none = self.canvas.viewport(), self.point(task, height), Qt.MouseButton.NoButton
        move = QMouseEvent(QMouseEvent.Type.MouseMove, point, viewport.mapToGlobal(point), none, none, NO_KEYS)
        QApplication.sendEvent(viewport, move)
        return self.canvas.card.text() if self.canvas.card.isVisible() else None

    def click_at(self, task, height, plot=None):
        self.qtbot.mouseClick(self.canvas.viewport(), LEFT, pos=self.point(task, height, plot))

    def colour_at(self, task, height, plot=None):
        point = self.point(task, height, plot)
        return self.canvas.viewport().grab().toImage().pixelColor(point).name().upper()

    def verify(self):
        self.space.reveal("Verification")
        self.click(self.space.verify.button)
        self.wait()
        return self.space.verify.title.text()
