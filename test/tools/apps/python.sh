# shellcheck shell=bash

python_apps() { :; }
