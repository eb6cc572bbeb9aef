#!/usr/bin/env bash
echo "These tests have not been written yet." >&2
exit 1
