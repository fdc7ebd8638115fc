# shellcheck shell=bash

builds_apps() { :; }
