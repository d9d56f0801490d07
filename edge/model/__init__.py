"""Model specifications, files, precisions and calibration ranges, and the bundled models."""
