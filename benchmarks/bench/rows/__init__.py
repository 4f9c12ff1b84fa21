"""Define a `bench_NAME` function for each row. Rows call probes, and never set up Django."""
