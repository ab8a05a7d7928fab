"""The `tensorplan` process."""

import atexit
import gc


def run() -> None:
    # Imports make many objects and no garbage. Searching them again and again was a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from tensorplan_app.cli.main import main

    main()


if __name__ == "__main__":
    run()
