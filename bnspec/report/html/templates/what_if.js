// What-if: turns clicks into findings, and shows what follows from them.
"use strict";
const plan = JSON.parse(byId("plan").textContent);
const indices = new Map(plan.variables.map(({ name }, v) => [name, v]));
const NOTHING = new Map(), prior = propagate(plan, NOTHING);
const priorOutputs = plan.outputs.map(({ expression }) => outputValue(plan, expression, NOTHING, prior));
const VISIBLE = 0.0005, MOST_MOVED = 3, MOST_STATES = 100, MOST_NAMED = 5;
let evidence = NOTHING, answer = prior, untold = new Set();

// Strings among the children are text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const bdi = (text) => element("bdi", {}, text);
const linkTo = (v) => element("a", { href: `#v${v}` }, bdi(plan.variables[v].name));
const joined = (items, joint) => items.flatMap((item, k) => (k ? [joint, ...item] : item));

// As `percent` in report/wording.py.
function percent(share, decimals = 0) {
  const value = 100 * share, least = 10 ** -decimals;
  if (value > 0 && value < least) {
    const [digits, power] = value.toExponential(decimals).split("e");
    return power >= -4 - 2 * decimals ? `${(+digits * 10 ** power).toFixed(decimals - power).replace(/\.?0+$/, "")}%` : `${+digits}e${power}%`;
  }
  if (value > 100 - least && value < 100 - 1e-10) {
    return value <= 99.9999 ? `${+(100 - (100 - value).toPrecision(1)).toPrecision(6)}%` : ">99.9999%";
  }
  return `${value.toFixed(decimals)}%`;
}
// As `worth` in report/decisions.py.
function figure(value) {
  if (!Number.isFinite(value)) return "no value";
  const gap = 1 - Math.abs(value), digits = gap > 1e-12 && gap < 0.001 ? 1 - Math.floor(Math.log10(gap)) : 4;
  return value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 });
}
// A rare event that doubles has moved, though its bar has not.
const moved = (now, before) => Math.abs(now - before) > Math.min(VISIBLE, 0.05 * Math.min(before, 1 - before) + 1e-15);
const trend = (now, before) => (moved(now, before) ? (now > before ? "▲" : "▼") : "");

// A finding is `see.NAME=STATE` or `do.NAME=STATE`. A scenario may also have `weigh.NAME={"STATE": WEIGHT}`.
function understood(key, value) {
  const [, kind, name] = key.match(/^(see|do|weigh)\.(.*)$/s) ?? [];
  const v = indices.get(name), variable = plan.variables[v];
  if (!variable) return { words: [bdi(name ?? key), " is ", bdi(value)], problem: ["The model has no variable ", bdi(name ?? key), "."] };
  const set = kind === "do" || variable.decision;
  let weights = variable.states.map((state) => +(state === value));
  let words = [bdi(name), set ? " is set to " : " is ", bdi(variable.captions[weights.indexOf(1)] ?? value)];
  if (kind === "weigh") {
    try {
      const given = JSON.parse(value);
      weights = variable.states.map((state) => +given[state]);
    } catch {
      weights = [];
    }
    words = [bdi(name), ": ", ...joined(weights.map((weight, k) => [bdi(variable.captions[k]), ` ${weight}`]), ", ")];
  }
  if (!weights.some(Boolean) || !weights.every((weight) => weight >= 0 && weight < Infinity)) {
    return { words, problem: [bdi(name), " has no state ", bdi(value), "."] };
  }
  if (variable.unidentified) return { words, problem: ["No number of cases can settle ", bdi(name), "."] };
  if (set && variable.confounded) {
    return { words, problem: [bdi(name), " cannot be set: what that does hangs on a hidden variable that no number of cases can settle."] };
  }
  if (set && variable.copies.length) {
    const copies = joined(variable.copies.map((w) => [linkTo(w)]), ", ");
    const why = ", so the data cannot say which one its edges belong to. Add the right ones to the spec's edges.";
    return { words, problem: [bdi(name), " cannot be set: no case tells it from ", ...copies, why] };
  }
  if (set && variable.unstated.length) {
    const arrows = joined(variable.unstated.map(([a, b]) => [linkTo(a), " → ", linkTo(b)]), ", ");
    const why = ". What setting it does depends on which end is the cause. Add the right direction to the spec's edges.";
    return { words, problem: [bdi(name), " cannot be set, as nobody has stated the direction of ", ...arrows, why] };
  }
  return { v, words, weights, set };
}

const blank = (v) => (untold.has(v) ? "?" : "–");
const keyOf = (kind, v) => `${plan.variables[v].decision ? "do" : kind}.${plan.variables[v].name}`;
const holds = (kind, v, k) => findings.get(keyOf(kind, v)) === plan.variables[v].states[k];

function toggle(kind, v, k) {
  const held = holds(kind, v, k), next = new URLSearchParams(findings);
  for (const other of ["see", "do", "weigh"]) next.delete(`${other}.${plan.variables[v].name}`);
  if (!held) next.set(keyOf(kind, v), plan.variables[v].states[k]);
  adopt(next);
}

function adopt(next) {
  findings = new URLSearchParams(next);
  update();
  writeAddress();
}

// The variables that come out the same whatever `v` is set to, though an edge that the search left out would change that.
function unlinked(v) {
  const { couldAffect, states } = plan.variables[v], { set, weights } = evidence.get(v);
  if (!set || !couldAffect.length || !answer.marginals || states.length < 2) return [];
  // Uneven weights, so that a middle state is not just the mean of the others.
  const other = { set, weights: weights.map((weight, k) => (weight ? 0 : Math.sqrt(k + 2))) };
  const { marginals } = propagate(plan, new Map([...evidence, [v, other]]));
  const same = (w) => marginals?.[w].every((p, k) => Math.abs(p - answer.marginals[w][k]) <= 1e-10 * p);
  return couldAffect.filter((w) => !evidence.has(w) && same(w));
}

function asksUntold(part) {
  if (Array.isArray(part)) return part.some(asksUntold);
  const asked = part.events?.map(([v]) => v) ?? part.utilities?.flatMap((u) => plan.scopes[plan.sizes.length + u]) ?? [];
  return asked.some((v) => untold.has(v));
}

function update() {
  const all = [...findings].map(([key, value]) => ({ key, ...understood(key, value) }));
  evidence = new Map(all.filter(({ problem }) => !problem).map((finding) => [finding.v, finding]));
  answer = evidence.size ? propagate(plan, evidence) : prior;
  const problems = all.filter(({ problem }) => problem).map(({ problem }) => [...problem, " That finding is left out."]);
  if (!answer.marginals) problems.push(["These findings are impossible: the model gives them probability 0. Remove one."]);
  untold = new Set([...plan.variables.keys()].filter((v) => plan.variables[v].unidentified));
  for (const v of evidence.keys()) {
    const found = unlinked(v), more = found.length > MOST_NAMED ? ` and ${found.length - MOST_NAMED} more` : "";
    for (const w of found) untold.add(w);
    const names = joined(found.slice(0, MOST_NAMED).map((w) => [linkTo(w)]), ", ");
    const why = ": the search found no link, and may have missed a weak one. Add the question to the spec's outputs to have it estimated.";
    if (found.length) problems.push(["This page cannot tell what setting ", linkTo(v), " does to ", ...names, more, why]);
  }
  const notices = problems.map((words) => element("p", {}, ...words));
  for (const place of document.querySelectorAll(".problems")) {
    place.replaceChildren(...notices.map((notice) => notice.cloneNode(true)));
  }
  showFindings(all);
  showOutputs();
  showMoved();
  for (const bar of bars) showBar(bar);
  showStates();
}

// The findings, and what follows from them, under the picture.

function showFindings(all) {
  byId("chips").replaceChildren(...all.map(({ key, words, set, problem }) => {
    const remove = () => {
      adopt([...findings].filter(([other]) => other !== key));
      byId("findings").focus({ preventScroll: true });
    };
    const className = `chip ${problem ? "unused" : set ? "set" : "seen"}`;
    return element("button", { className, title: "Remove this finding", onclick: remove }, ...words, " ✕");
  }));
  byId("clear").hidden = !all.length;
  byId("hint").hidden = all.length > 0;
  const sorted = (pairs) => [...pairs].map((pair) => JSON.stringify(pair)).sort().join();
  scenarios.forEach((button, k) => (button.ariaPressed = sorted(plan.scenarios[k].findings) === sorted(findings)));
}

function showOutputs() {
  byId("readings").replaceChildren(...plan.outputs.map(({ text, expression }, k) => {
    const before = priorOutputs[k], told = !asksUntold(expression);
    const value = answer.marginals && told ? outputValue(plan, expression, evidence, answer) : NaN;
    const differs = Math.abs(value - before) > 1e-9 * (Math.abs(value) + Math.abs(before));
    const change = differs ? element("small", {}, ` ${value > before ? "▲" : "▼"} from ${figure(before)}`) : "";
    const shown = element("dd", {}, told ? figure(value) : "?", change);
    shown.dataset.value = value;
    const name = text.split(/(\s*[(),|=<>!+*/{}]+\s*| - )/).map(bdi);
    return element("div", {}, element("dt", {}, ...name), shown);
  }));
}

function showMoved() {
  const moves = (answer.marginals ?? []).flatMap((shares, v) => {
    const gains = shares.map((share, k) => share - prior.marginals[v][k]), k = gains.indexOf(Math.max(...gains));
    return evidence.has(v) || untold.has(v) || gains[k] < VISIBLE ? [] : [{ v, k, gain: gains[k] }];
  }).sort((a, b) => b.gain - a.gain).slice(0, MOST_MOVED);
  const words = moves.map(({ v, k }) => [
    linkTo(v), " is ", bdi(plan.variables[v].captions[k]), `, ${percent(prior.marginals[v][k], 1)} → ${percent(answer.marginals[v][k], 1)}`,
  ]);
  byId("moved").replaceChildren(...(words.length ? ["Moved most: ", ...joined(words, "; "), "."] : []));
}

const scenarios = plan.scenarios.map(({ name, findings }) => element("button", { onclick: () => adopt(findings) }, bdi(name)));
byId("scenarios")?.append(...scenarios);
byId("clear").onclick = () => {
  adopt([]);
  byId("findings").focus({ preventScroll: true });
};

// The bars in the picture. The last of a variable with many states stands for all that have no bar of their own.

const bars = cards.slice(0, plan.variables.length).flatMap((card, v) => {
  const groups = [...card.querySelectorAll("[data-state]")], drawn = groups.map(({ dataset }) => dataset.state);
  return groups.map((group) => {
    const [track, fill, name, value] = group.children, own = group.dataset.state !== "";
    const states = own ? [+group.dataset.state] : [...plan.variables[v].states.keys()].filter((k) => !drawn.includes(`${k}`));
    const mark = fill.cloneNode();
    mark.classList.add("before");
    for (const [attribute, size] of Object.entries({ y: 12.3, height: 1.3, rx: 0 })) mark.setAttribute(attribute, size);
    fill.after(mark);
    Object.assign(group, { tabIndex: 0, role: "button" });
    const act = ({ shiftKey }) => (own ? toggle(shiftKey || byId("setting").checked ? "do" : "see", v, states[0]) : choose(v));
    group.addEventListener("click", act);
    group.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      act(event);
    });
    const label = `${plan.variables[v].name}: ${own ? plan.variables[v].captions[states[0]] : name.textContent}`;
    return { group, fill, value, v, states, label, width: track.width.baseVal.value };
  });
});

function showBar({ group, fill, value, v, states, label, width }) {
  const [before, now] = [prior, untold.has(v) ? {} : answer].map(({ marginals }) => marginals && states.reduce((sum, k) => sum + marginals[v][k], 0));
  const finding = evidence.get(v), held = Boolean(finding) && states.some((k) => finding.weights[k]);
  const known = now !== undefined;
  fill.setAttribute("width", known ? now * width : 0);
  value.textContent = known ? `${finding ? "" : trend(now, before)}${percent(now)}` : blank(v);
  group.dataset.p = now ?? "";
  group.setAttribute("class", `${held ? (finding.set ? "set" : "seen") : ""} ${evidence.size ? "given" : ""}`);
  group.ariaPressed = held;
  group.ariaLabel = `${label}, ${known ? percent(now) : "no answer"}${evidence.size ? `, was ${percent(before)}` : ""}`;
}

// The states of the chosen variable, in the panel. A large network has no bars, so it has only these.

let stateRows = [];

function listStates() {
  const v = chosen, { states, captions, decision, unidentified } = plan.variables[v];
  const likeliest = (unidentified ? [] : [...states.keys()]).sort((a, b) => prior.marginals[v][b] - prior.marginals[v][a]);
  stateRows = likeliest.slice(0, MOST_STATES).sort((a, b) => a - b).map((k) => {
    const buttons = Object.entries(decision ? { do: "Set" } : { see: "Observe", do: "Set" }).map(([kind, word]) =>
      element("button", { value: kind, ariaLabel: `${word} ${captions[k]}`, onclick: () => toggle(kind, v, k) }, word));
    const meter = element("progress", { ariaHidden: true }), value = element("span", { className: "n" });
    return { k, buttons, meter, value, row: element("div", {}, bdi(captions[k]), meter, value, element("span", {}, ...buttons)) };
  });
  const list = element("div", { className: "states" }, ...stateRows.map(({ row }) => row));
  const note = states.length > MOST_STATES ? element("p", { className: "note" }, `These are the ${MOST_STATES} likeliest states.`) : "";
  panel.querySelector("h3").after(list, note, element("div", { className: "problems", role: "alert" }));
  update();
}

function showStates() {
  for (const { k, buttons, meter, value } of chosen === null ? [] : stateRows) {
    const before = prior.marginals[chosen][k], now = untold.has(chosen) ? undefined : answer.marginals?.[chosen][k];
    const change = moved(now, before) ? element("small", {}, ` ${trend(now, before)} from ${percent(before, 1)}`) : "";
    meter.value = now ?? 0;
    value.replaceChildren(now === undefined ? blank(chosen) : percent(now, 1), change);
    for (const button of buttons) button.ariaPressed = holds(button.value, chosen, k);
  }
}

document.addEventListener("findings", update);
document.addEventListener("chosen", listStates);
for (const part of document.querySelectorAll(".what-if")) part.hidden = false;
