// Numbers and times as people read them.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

/** @param {number} value */
export function number(value) {
  return (value < 10 ? fine : whole).format(value);
}

/**
 * @param {number} value
 * @param {string} noun One whose plural ends with s.
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.max(Math.floor(milliseconds), 0)}ms`;
  if (seconds < 10) return `${(Math.floor(milliseconds / 100) / 10).toFixed(1)}s`;
  if (minutes < 1) return `${seconds}s`;
  if (hours < 1) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 3);
  return `${number(size / 1024 ** power)} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** @param {number} time In milliseconds since 1970. */
export function clock(time) {
  return new Date(time).toLocaleTimeString([], { hourCycle: 'h23' });
}

/** @param {string} message One of the daemon's, which start in lower case and have no full stop. */
export function sentence(message) {
  return message.charAt(0).toUpperCase() + message.slice(1) + (message.endsWith('.') ? '' : '.');
}
