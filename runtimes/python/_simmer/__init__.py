"""The loader's modules, in one package so that a function's names never meet theirs."""
