"""`make gpu-check`: every built-in component on a device and on the CPU, and the benchmark there."""
