"""Finds what to test in PyTorch code, writes its suite and grades the suite by mutation.

A finding takes this path. `codebase` picks the files. In the sandbox, `inside.draft_tests` works out how to
call each target (`deduce`) and chooses its tests (`checks`, which apply `contracts`), and `inside.runner`
runs them. Back outside, `judge` turns failures into findings, `suite` writes the tests that are kept, and
`answer` reports. `examination` leads these steps, and `schema` defines what passes between the two sides.
"""
