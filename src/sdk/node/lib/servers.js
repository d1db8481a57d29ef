// Chooses a daemon, and makes sure that all the listed ones share one store.
//
// Every address is tried at once, since each must be asked for its store anyway. So one that is
// silent costs a failover only a moment.
'use strict';

const { setTimeout } = require('node:timers/promises');
const { Connection } = require('./connection');
const { PicketError, invalid } = require('./protocol');
const { parseAddress } = require('./settings');

/**
 * @typedef {import('./settings').Address} Address
 * @typedef {{text: string, place: string, id: unknown}} Store what an address last told
 */

const STRAGGLER_WAIT = 100;
const SECOND_LOOK_DELAY = 1000;

/** @param {number} time */
const sleep = (time) => setTimeout(time, undefined, { ref: false });

/** @param {number} failures */
const pause = (failures) => (Math.min(10 * 2 ** failures, 250) * (1 + Math.random())) / 2;

/** @param {Iterable<Store>} stores @returns {[Store, Store, string][]} with a key for each pair */
function pairs(stores) {
  const all = [...stores].sort((a, b) => (a.text < b.text ? -1 : 1));
  return all.flatMap((a, i) =>
    all
      .slice(i + 1)
      .map((b) => /** @type {[Store, Store, string]} */ ([a, b, JSON.stringify([a, b])])),
  );
}

class Servers {
  #settings;
  #onTrouble;
  #order;
  /** @type {Address | undefined} */
  #leader;
  /** @type {Map<string, Store>} */
  #stores = new Map();
  /** @type {Set<string>} */
  #apart = new Set();

  /**
   * @param {import('./settings').Settings} settings
   * @param {(error: PicketError) => boolean} onTrouble hears of each failed attempt, gets DENIED
   *   once all addresses refuse, and says whether to go on
   */
  constructor(settings, onTrouble) {
    this.#settings = settings;
    this.#onTrouble = onTrouble;
    this.#order = [...settings.addresses];
  }

  /** @param {Address} address */
  demote(address) {
    this.#order.sort((a, b) => Number(a.text === address.text) - Number(b.text === address.text));
  }

  /**
   * A unix socket has no TLS, and its path means nothing on another host.
   * @param {string} leader @param {Address} namedBy
   */
  suggest(leader, namedBy) {
    const address = parseAddress(leader);
    this.#leader = address?.port || !namedBy.port ? address : undefined;
  }

  /**
   * Goes on until a daemon answers, or none is wanted. Rejects for daemons of different stores.
   * @param {number} failures
   */
  async choose(failures) {
    for (let suspects = /** @type {string[]} */ ([]); ; await sleep(SECOND_LOOK_DELAY)) {
      const [chosen, ...spares] = await this.#look(STRAGGLER_WAIT * Math.min(failures || 1, 10));
      if (!chosen) return undefined;
      for (const spare of spares) spare.close();
      const told = [chosen, ...spares].flatMap((connection) => this.#note(connection));
      const differing = pairs(told).flatMap(([a, b, key]) => (a.id === b.id ? [] : [key]));
      // One look is not enough: daemons learn of a new store one after the other.
      for (const key of differing) if (suspects.includes(key)) this.#apart.add(key);
      suspects = differing;
      const conflict = this.#conflict();
      if (!conflict && suspects.length === 0) {
        this.#leader = undefined;
        return chosen;
      }
      chosen.close();
      if (conflict) throw invalid(conflict);
    }
  }

  #conflict() {
    for (const [a, b, key] of pairs(this.#stores.values())) {
      if (a.place === b.place && !this.#apart.has(key)) continue;
      const aside = a.place === b.place ? ', on another Redis' : '';
      return (
        `${a.text} (${a.place}) and ${b.text} (${b.place}${aside}) belong to different stores, ` +
        'so each could grant the same lock: list only daemons that share one Redis database and ' +
        'namespace'
      );
    }
    return undefined;
  }

  /**
   * The connections that answered, the first choice first.
   * @param {number} stragglerWait
   * @returns {Promise<Connection[]>}
   */
  #look(stragglerWait) {
    const listed = this.#order.filter(({ text }) => text !== this.#leader?.text);
    const addresses = this.#leader ? [this.#leader, ...listed] : listed;
    /** @type {Connection[]} */
    const attempts = [];
    /** @type {Set<Connection>} */
    const greeted = new Set();
    /** @type {Map<Address, PicketError>} */
    const troubles = new Map();
    let isOver = false;

    return new Promise((resolve) => {
      const end = () => {
        isOver = true;
        for (const attempt of attempts) if (!greeted.has(attempt)) attempt.close();
        resolve(attempts.filter((attempt) => greeted.has(attempt)));
      };
      const wantsMore = () => {
        const denied = addresses.every((address) => troubles.get(address)?.code === 'DENIED');
        const message = [...troubles.values()].map((error) => error.message).join('; ');
        return this.#onTrouble(new PicketError(denied ? 'DENIED' : 'UNAVAILABLE', message));
      };
      addresses.forEach(async (address, index) => {
        for (let failures = 0; !isOver; await sleep(pause(failures++))) {
          try {
            attempts[index] = new Connection(address, this.#settings);
            await attempts[index].greet();
            greeted.add(attempts[index]);
            if (greeted.size < addresses.length) await sleep(stragglerWait);
            end();
          } catch (error) {
            troubles.set(address, /** @type {PicketError} */ (error));
            if (!isOver && greeted.size === 0 && !wantsMore()) end();
          }
        }
      });
    });
  }

  /** Returns the store if its id was told. @param {Connection} connection */
  #note({ address: { text }, stats: { namespace, database, store_id } }) {
    if (namespace === undefined || !this.#order.some((listed) => listed.text === text)) return [];
    const place = `namespace ${namespace}, database ${database}`;
    const store = { text, place, id: store_id ?? this.#stores.get(text)?.id };
    this.#stores.set(text, store);
    return store_id === undefined ? [] : [store];
  }
}

module.exports = { Servers, pause, sleep };
