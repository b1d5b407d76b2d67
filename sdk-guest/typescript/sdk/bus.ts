// Pools of peer agents. Needs `bus`.

import * as host from "pihost:plugin/bus@0.1.0";
import { checked, unwrap } from "./errors.ts";
import { stringify } from "./json.ts";
import { type Abortable, once, required, subscribe } from "./tasks.ts";

export type { Event, Inbound, Outcome, Peer, Presence, Receipt, Transport } from "pihost:plugin/bus@0.1.0";

/** By default it is in the user's usual pool, with every option off. */
export type Membership = Pick<host.Membership, "transport" | "name"> & Partial<host.Membership>;
export type Letter = Pick<host.Letter, "text"> & Partial<host.Letter>;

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
    peers: async (pool, options = {}) =>
      unwrap(await once(() => checked(host.peers)(handle, pool), required(host.takePeers), options)),
    async send(target, letter, options = {}) {
      const start = (): number => checked(host.send)(handle, target, { hops: 0, isNote: false, ...letter });
      return unwrap(await once(start, required(host.takeReceipt), options));
    },
    accept: (id) => once(() => checked(host.accept)(handle, id), required(host.takeAcceptance), {}),
    reply: (id, reply) => checked(host.reply)(handle, id, { tag: "ok", val: stringify(reply) }),
    refuse: (id, why) => checked(host.reply)(handle, id, { tag: "err", val: why }),
    reconnect: () => checked(host.reconnect)(handle),
    async leave() {
      const leaving = checked(host.leave)(handle);
      events.cancel();
      await once(
        () => leaving,
        () => true,
        {},
      );
    },
  };
  return member;
}
