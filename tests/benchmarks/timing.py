"""Wall time, and processor time."""

import time

import numpy as np


def timed(work, inputs, clock=time.perf_counter):
    """The seconds that each input took."""
    times = []
    for item in inputs:
        start = clock()
        work(item)
        times.append(clock() - start)
    return times


def median_ms(times):
    value = np.median(times) * 1e3
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"
