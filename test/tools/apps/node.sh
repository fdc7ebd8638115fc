# shellcheck shell=bash

node_apps() { :; }
