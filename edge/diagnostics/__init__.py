"""The checks, timings and archive of `doctor`. The speed report shares the timings."""
