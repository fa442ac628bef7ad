// Whom a change would have refused, as the server has worked it out from past traffic.
import { h } from './dom.js';
import { callerKind, callerName, caveats, hint, refusals, table } from './parts.js';
import { count, message, percent, plural } from './words.js';

const TITLE = 'Whom it would refuse';

export function replayOfRule(replay, time) {
  if (replay.unknown) return [h('h3', null, TITLE), hint(message(replay.unknown))];
  const { refusedShare, error, callersAffected, callers, requests, refusedInFact, notes } = replay;
  const finding = callersAffected === 0 ? 'nobody' : `about ${percent(refusedShare)} of requests, from ${error > 0 ? 'about ' : ''}${plural(callersAffected, 'caller')}`;
  return [
    h('h3', null, TITLE),
    h('p', null, `Enforced ${time}, it would have refused `, h('strong', null, finding), `. The rule's own refusals came to ${percent(refusedInFact / requests)}.`),
    callers.length > 0 && table(['Worst hit', ['Allowed', 'number'], ['Refused', 'number']],
      callers.map((each) => [[callerName(each.caller), ' ', h('span.kind', null, callerKind(each.caller))], count(each.allowed), refusals(each.refused)])),
    caveats(notes),
  ];
}

export function replayOfCaller({ unknown, callers, notes }, time) {
  if (unknown) return hint(message(unknown));
  const [hit] = callers;
  return [
    h('p', null, hit ? `It would have refused about ${count(hit.refused)} of their ${plural(hit.allowed + hit.refused, 'request')} ${time}.`
      : `It would have refused none of their known requests ${time}.`),
    caveats(notes),
  ];
}
