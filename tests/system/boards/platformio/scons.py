"""Runs the SCons that pip installed."""

import SCons.Script

SCons.Script.main()
