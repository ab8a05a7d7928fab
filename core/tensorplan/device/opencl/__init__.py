"""Everything that touches the OpenCL driver. It runs in the child process only."""
