// Pools of peer agents. Needs `bus`.

import * as host from "pihost:plugin/bus@0.1.0";
import { checked } from "./errors.ts";
import { stringify } from "./json.ts";
import { type Abortable, noPayload, once, outcome, required, subscribe } from "./tasks.ts";

export type { Event, Inbound, Outcome, Peer, Presence, Receipt, Transport } from "pihost:plugin/bus@0.1.0";

/** By default it is in the user's usual pool, with every option off. */
export type Membership = Pick<host.Membership, "transport" | "name"> & Partial<host.Membership>;

export interface Letter extends Partial<Omit<host.Letter, "schema">> {
  text: string;
  /** A JSON Schema that the reply must match. */
  schema?: object;
}

export interface Member {
  /** The other peers in `pool`, or in this member's own. */
  peers(pool?: string, options?: Abortable): Promise<host.Peer[]>;
  /** Resolves once the prompt is accepted. Its reply comes as an `outcome` event, perhaps sooner. */
  send(target: string, letter: Letter, options?: Abortable): Promise<host.Receipt>;
  /** Call it before acting on an inbound prompt. False means that nobody wants that any more. */
  accept(id: string): Promise<boolean>;
  reply(id: string, reply: unknown): void;
  refuse(id: string, why: string): void;
  reconnect(): void;
  leave(): Promise<void>;
}

/** What the user has called this agent. */
export const introduce = checked(host.introduce);

/** Connects in the background, and calls `handler` with each event. */
export function join(membership: Membership, handler: (event: host.Event, member: Member) => unknown): Member {
  const usual = { purpose: "", explicit: false, watches: false, startsHub: false, awaited: [] };
  const handle = checked(host.join)({ ...usual, ...membership });
  const events = subscribe(handle, host.takeEvent, (event) => handler(event, member));
  const member: Member = {
    peers: (pool, options) => outcome(() => host.peers(handle, pool), host.takePeers, options),
    async send(target, letter, options) {
      const whole = { hops: 0, isNote: false, ...letter, schema: JSON.stringify(letter.schema) };
      return outcome(() => host.send(handle, target, whole), host.takeReceipt, options);
    },
    accept: (id) => once(() => checked(host.accept)(handle, id), required(host.takeAcceptance), {}),
    reply: (id, reply) => checked(host.reply)(handle, id, { tag: "ok", val: stringify(reply) }),
    refuse: (id, why) => checked(host.reply)(handle, id, { tag: "err", val: why }),
    reconnect: () => checked(host.reconnect)(handle),
    async leave() {
      const leaving = checked(host.leave)(handle);
      events.cancel();
      await once(() => leaving, noPayload, {});
    },
  };
  return member;
}
