# shellcheck shell=bash

lambda_apps() { :; }
