"""A differential fuzzer for whole graphs.

`generator` turns a seed into a `graph`, `programs` runs it twice, and `comparison` finds the first mismatch.
`tester` finds the filter at which it starts, and looks it up in `exceptions`, the mismatches that docs/differences.md
allows. `shrinker` minimises the graph of any other mismatch.
"""
