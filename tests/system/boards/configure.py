"""Prints as CMake the configuration that a Kconfig file and a project's settings give."""

import sys

import kconfiglib

configuration = kconfiglib.Kconfig(sys.argv[1])
configuration.warn_assign_undef = True
configuration.load_config(sys.argv[2])
for symbol in configuration.unique_defined_syms:
    print(f'set(CONFIG_{symbol.name} "{"" if symbol.str_value == "n" else symbol.str_value}")')
sys.exit(bool(configuration.warnings))
