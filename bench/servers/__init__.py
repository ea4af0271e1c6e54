"""CPU shares on real servers, beside those of perf."""
