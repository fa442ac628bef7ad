import { read } from './api.js';
import { button, byId, count, latestOnly, percent, say, show, table } from './view.js';

// The slider is logarithmic, with this many places for each power of ten.
const PLACES = 10;
const WORST_HIT = 5;
const previews = latestOnly();
const suggestions = latestOnly();
let period = 'min';
let isChosen = false;
let ownLimits = [];
let pause;
let lookUp;

const query = () => ({ window: byId('window').value });

function showYaml(rule, limits) {
  say('yaml', limits.length === 0 ? '' : `ratelimit:\n  rules:\n    ${rule}:\n      limit: ${limits.length > 1 ? `[${limits.join(', ')}]` : limits[0]}`);
  say('copy', 'Copy YAML');
  byId('copy').parentElement.hidden = limits.length === 0;
}

/** A tried rate takes the place of the rule's own for that period, and the rule keeps its others. */
function withOwnLimits(typed, spelled) {
  const periodOf = (limit) => limit.match(/\/(\S+)/)?.[1] ?? 'concurrent';
  const tried = spelled.split(', ').map(periodOf);
  const kept = spelled === 'unlimited' ? [] : ownLimits.filter((own) => own !== 'unlimited' && !tried.includes(periodOf(own)));
  return [...typed.replace(/^\[|]$/g, '').split(/\s*,\s*/), ...kept];
}

function tryLimit() {
  const rule = byId('rule').value;
  const limit = byId('limit').value.trim();
  byId('limit').dispatchEvent(new Event('tried'));
  const fail = (failure) => {
    say('preview', failure.message);
    show('hit');
    showYaml(rule, []);
  };
  previews(limit ? read('ratelimit', [rule, 'preview'], { ...query(), limit }) : Promise.reject(new Error('')), (answer) => {
    showYaml(rule, withOwnLimits(limit, answer.limit));
    const finding = answer.refusedShare == null ? '' : `${answer.limit} would have refused ${percent(answer.refusedShare)} of requests, `
      + `from ${answer.error > 0 ? 'about ' : ''}${count(answer.callersAffected)} ${answer.callersAffected === 1 ? 'caller' : 'callers'}.`;
    say('preview', [finding, ...answer.notes].join(' '));
    const rows = answer.callers.slice(0, WORST_HIT)
      .map(({ caller, allowed, refused }) => [button(caller, () => lookUp(caller)), count(allowed), count(refused)]);
    show('hit', ...(rows.length > 0 ? [table('', ['Worst hit', 'Allowed', 'Refused'], rows)] : []));
  }, fail);
}

function placeSlider() {
  const units = Number.parseInt(byId('limit').value, 10);
  if (units > 0) byId('slider').value = Math.round(PLACES * Math.log10(units));
  byId('slider').ariaValueText = byId('limit').value;
}

function trySoon() {
  isChosen = true;
  clearTimeout(pause);
  pause = setTimeout(tryLimit, 150);
}

/** The suggestion stands in the field until the operator chooses a limit. */
export function refreshPreview(isNewQuestion, limits) {
  ownLimits = limits;
  isChosen &&= !isNewQuestion;
  if (isNewQuestion) {
    byId('limit').value = '';
    tryLimit();
  }
  return suggestions(read('ratelimit', [byId('rule').value, 'preview'], query()), (answer) => {
    period = answer.step === 'hour' ? 'h' : 'min';
    say('suggestion', answer.suggestion ? `Try ${answer.suggestion}. ${answer.reason}` : answer.reason);
    if (!isChosen) byId('limit').value = answer.suggestion ?? '';
    placeSlider();
    tryLimit();
  }, (failure) => say('suggestion', failure.message));
}

export function setUpPreview(onCaller) {
  lookUp = onCaller;
  byId('preview-form').onsubmit = (event) => event.preventDefault();
  byId('limit').oninput = () => {
    placeSlider();
    trySoon();
  };
  byId('slider').oninput = () => {
    byId('limit').value = `${Number(Math.round(10 ** (byId('slider').value / PLACES)).toPrecision(2))}/${period}`;
    byId('slider').ariaValueText = byId('limit').value;
    trySoon();
  };
  // A page that is served over plain HTTP has no clipboard, so the text is selected too.
  byId('copy').onclick = async () => {
    getSelection().selectAllChildren(byId('yaml'));
    const copied = await navigator.clipboard?.writeText(byId('yaml').textContent).then(() => true, () => false);
    say('copy', copied ? 'Copied' : 'Selected: now copy it');
  };
}
