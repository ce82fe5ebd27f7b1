// Chooses the page by the address, and draws the frame around it. An address only
// ever selects what to show, so a link cannot run anything.
import { isRefusal, logIn, login, logOut, problemOf } from './api.js';
import { dataflow } from './dataflow.js';
import { draw, h } from './dom.js';
import { exact } from './format.js';
import { icon } from './icons.js';
import { cluster } from './pages/cluster.js';
import { durability } from './pages/durability.js';
import { loginForm } from './pages/login.js';
import { overview } from './pages/overview.js';
import { relation } from './pages/relation.js';
import { sql } from './pages/sql.js';
import { script } from './script.js';
import { Visit } from './visit.js';
import { badge, callout, mark } from './widgets.js';

/** @type {Map<string, {page: import('./visit.js').Page, title: string}>} */
const routes = new Map([
  ['', { page: overview, title: 'Overview' }],
  ['relation', { page: relation, title: '' }],
  ['durability', { page: durability, title: 'Durability' }],
  ['cluster', { page: cluster, title: 'Cluster' }],
  ['sql', { page: sql, title: 'SQL' }],
]);

const app = /** @type {HTMLElement} */ (document.getElementById('app')), root = document.documentElement;
let visit = new Visit(redraw), route = '', pending = false;
/** @type {() => import('./dom.js').Child} */
let content = () => null;

function redraw() {
  if (pending) return;
  pending = true;
  requestAnimationFrame(() => {
    pending = false;
    const [problem] = visit.problems.values();
    if (problem && isRefusal(problem)) return askForLogin(problem);
    draw(app, login() ? frame(problem) : content());
  });
}

/** @param {import('./visit.js').Page} page @param {string} argument */
function open(page, argument) {
  visit.leave();
  visit = new Visit(redraw);
  if (login()) visit.every(1, dataflow.load);
  content = page(visit, argument);
  draw(app, null);
  scrollTo(0, 0);
  redraw();
}

function navigate() {
  if (!login()) return;
  const [, name = '', encoded = ''] = location.hash.split('/');
  const argument = new URLSearchParams(`=${encoded.replaceAll('+', '%2B')}`).get('') ?? ''; // which never throws
  const { page, title } = routes.get(name) ?? { page: overview, title: 'Overview' };
  [route, document.title] = [name, `${title || argument} · Freshet`];
  open(page, argument);
}

/** The next user must not see what this one has. @param {import('./api.js').Message} [problem] */
function askForLogin(problem) {
  logOut();
  script.forgetRun();
  dataflow.forget();
  document.title = 'Log in · Freshet';
  open(visit => loginForm(visit, navigate, problem?.sqlstate === '28P01' ? undefined : problem), '');
}

function leave() {
  script.text = '';
  askForLogin();
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('theme', root.dataset.theme = dark ? 'light' : 'dark');
}

/** @param {import('./api.js').Message | undefined} problem */
function frame(problem) {
  const tabs = [...routes].filter(([, { title }]) => title).map(([name, { title }]) =>
    h('a', { href: `#/${name}`, 'aria-current': name === route && 'page' }, title, name === 'sql' && script.running && badge('busy', 'running')));
  return [
    h('header.top', h('div.row',
      h('a.row.brand', { href: '#/' }, h('img', { src: 'console/icon.svg', alt: '' }), 'Freshet'),
      h('nav', tabs),
      h('span.push.live.number', problem ? mark({ tone: 'bad', word: 'out of date', why: problem.message })
        : dataflow.loaded && mark({ tone: 'good', word: `epoch ${exact(dataflow.epoch)}`, why: 'The figures are live.' })),
      h('button.quiet', { onclick: switchTheme, title: 'Light or dark', 'aria-label': 'Light or dark' }, icon('theme')),
      h('span.user.clip.name', login()?.user),
      h('button.quiet.leave', { onclick: leave }, 'Log out'))),
    h('main', { class: problem && 'stale' },
      problem && callout('bad', { ...problem, hint: 'The figures below are the last that came. The console keeps trying.' }),
      content()),
  ];
}

root.dataset.theme = localStorage.getItem('theme') ?? '';
script.onChange = redraw;
addEventListener('hashchange', navigate);
addEventListener('resize', redraw);
if (login()) navigate();
else logIn('', '').then(navigate, error => askForLogin(problemOf(error))); // the server may ask for no password
