import { addLimitPlot } from './limit-plot.js';

const TICK_MILLIS = 250;
const PATIENCE_MILLIS = 3000;
const OUTCOMES = { served: 'Served', late: 'Late', shed: 'Shed', skipped: 'Not sent', failed: 'Failed' };
const CUSTOMERS = ['noisy', 'quiet'];
const DRAINING = 'Waiting for the last answers.';

const element = (id) => document.getElementById(id);
const plot = addLimitPlot(element('limit-plot'));
let wanted = false;
// The application's flood that this page follows, as {id, protection, stopping}.
let flood = null;
let forgotten = false;

const tableOf = (protection) => element(protection ? 'protected' : 'unprotected');

function addRows(table) {
  for (const [outcome, label] of Object.entries(OUTCOMES)) {
    const row = table.tBodies[0].insertRow();
    row.append(Object.assign(document.createElement('th'), { scope: 'row', textContent: label }));
    for (const customer of CUSTOMERS) {
      Object.assign(row.insertCell(), { id: `${table.id}-${customer}-${outcome}`, textContent: '–' });
    }
  }
}

/** Gives the status and, if that is 200, the body. The status is 0 if no answer came. */
async function ask(method, path) {
  try {
    const response = await fetch(path, { method, cache: 'no-store', signal: AbortSignal.timeout(PATIENCE_MILLIS) });
    return { status: response.status, body: response.ok ? await response.json() : null };
  } catch {
    return { status: 0, body: null };
  }
}

function say(notice) {
  // A screen reader repeats a status whenever it is set.
  if (element('flood-notice').textContent !== notice) element('flood-notice').textContent = notice;
}

function showReadings(limit, running, took) {
  element('limit').textContent = limit;
  element('running').textContent = running;
  element('took').textContent = took;
}

function showNoProgress(notice, took = '–') {
  say(notice);
  showReadings('–', '–', took);
  plot.add(null, null);
}

function showProgress(progress, mode) {
  for (const customer of CUSTOMERS) {
    for (const outcome of Object.keys(OUTCOMES)) {
      element(`${tableOf(flood.protection).id}-${customer}-${outcome}`).textContent = progress[customer][outcome];
    }
  }
  const overruled = flood.protection && mode && mode !== 'enforce';
  const limit = flood.protection && !overruled ? progress.limit : null;
  const { lastAnswerMillis, failed } = progress.quiet;
  const noTime = failed > 0 ? 'No answer' : '–';
  showReadings(limit ?? 'None', progress.running, lastAnswerMillis === null ? noTime : `${lastAnswerMillis} ms`);
  plot.add(limit, progress.running);
  say([
    overruled && `An operator has set the rule's mode to "${mode}", so it sheds nothing.`,
    forgotten && 'The counts began again, since the application restarted or another page took over.',
    flood.stopping && !progress.ended && DRAINING,
  ].filter(Boolean).join(' '));
}

function order(protection) {
  if (!flood) return ask('POST', `flood?protection=${protection}`);
  flood.stopping ||= !wanted || flood.protection !== protection;
  return ask(flood.stopping ? 'DELETE' : 'PUT', `flood/${flood.id}`);
}

/** Takes the application's flood one step towards what the controls ask for. */
async function step() {
  const protection = element('protection').checked;
  const [{ status, body: progress }, overview] = await Promise.all([order(protection), ask('GET', 'rules')]);
  if (progress) {
    flood ??= { id: progress.id, protection, stopping: !wanted };
    showProgress(progress, overview.body?.rules.overload.mode);
    if (flood.stopping && progress.ended) {
      flood = null;
      forgotten = false;
    }
  } else if (status === 404 && flood) {
    forgotten = !flood.stopping;
    flood = null;
    showNoProgress('');
  } else if (status === 409) {
    showNoProgress(wanted ? 'Waiting for another flood to end.' : '');
  } else {
    const problem = status === 0 ? 'No answer from the application.' : `The application answered with HTTP ${status}.`;
    showNoProgress(`${problem} The counts are the last that it gave.`, 'No answer');
  }
}

async function follow() {
  if (wanted || flood) await step();
  setTimeout(follow, TICK_MILLIS);
}

element('flood').addEventListener('click', () => {
  wanted = !wanted;
  element('flood').textContent = wanted ? 'Stop' : 'Flood';
  if (flood) flood.stopping = true;
  if (wanted) {
    forgotten = false;
    plot.clear();
  } else {
    say(flood ? DRAINING : '');
  }
});
[true, false].map(tableOf).forEach(addRows);
follow();
