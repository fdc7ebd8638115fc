// A CommonJS module that the loader warms itself up with. As a .js file that says
// "export", it has to be compiled before its format is known, like most functions.
"use strict";

module.exports = async () => "warm";
