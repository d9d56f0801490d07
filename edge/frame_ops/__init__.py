"""The two operations that touch full-size pixels, resize and composite, on OpenCV and on the GPU."""
