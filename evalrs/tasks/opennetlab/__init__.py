"""OpenNetLab (MMSys 2021): bandwidth estimation for video calls."""

from evalrs.tasks.opennetlab.task import OpenNetLab

TASKS = [OpenNetLab()]
