"""Each function here measures some rows of the table; tests/bench/run names them."""
