'use strict';

const { Client } = require('./lib/client');
const { PicketError } = require('./lib/protocol');

module.exports = { Client, PicketError };
