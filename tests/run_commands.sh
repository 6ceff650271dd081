#!/bin/sh
# Runs the tests of the command line. They need pytest and nothing else.
exec "${PYTEST:-pytest}" "$(dirname "$0")/commands" "$@"
