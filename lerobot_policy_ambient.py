"""The module that LeRobot's plugin discovery imports: it must bear the distribution's name."""

import lerobot_ambient  # noqa: F401
