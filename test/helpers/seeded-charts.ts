// Random charts for the test against Helm. A draft says what a chart has, and `filesOf` writes it.
const EVENTS = ['pre', 'post'].flatMap((when) =>
  ['install', 'upgrade', 'rollback', 'delete'].map((what) => `${when}-${what}`),
);

// Helm fails on a hook's object that an earlier run has left, so a policy without `before-hook-creation` must leave none.
const POLICIES = [
  undefined,
  'before-hook-creation',
  'before-hook-creation,hook-succeeded',
  'before-hook-creation,hook-failed',
  'hook-succeeded,hook-failed',
  'hook-succeeded',
];

const head = (kind, name, more = '') => `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${more}`;

/** Each takes the draft's `key`, so that fields come and go between versions. */
const MEMBERS = {
  values: (key) => `${head('ConfigMap', 'values')}data:\n  ${key}: {{ toJson .Values | quote }}`,
  release: (key) => `${head('ConfigMap', 'release', `  labels: { ${key}: here }\n`)}data:
  revision: "{{ .Release.Revision }}"
  action: "install {{ .Release.IsInstall }}, upgrade {{ .Release.IsUpgrade }}, by {{ .Release.Service }}"`,
  lookup: () => `{{- $live := lookup "v1" "Secret" .Release.Namespace "lookup" }}
${head('Secret', 'lookup')}data:
  password: {{ dig "data" "password" (print "made in " .Release.Revision | b64enc) $live }}`,
  strings: () => `${head('Secret', 'strings')}stringData:\n  text: "{{ .Values.text }}"\ndata:\n  fixed: YQ==`,
  list: (key) => {
    const item = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { [key]: name } });
    return `apiVersion: v1\nkind: List\nitems: ${JSON.stringify([item('listed'), item(`listed-${key}`)])}`;
  },
  nulls: (key) =>
    `${head('ConfigMap', 'nulls', '  annotations:\n  creationTimestamp: null\n')}binaryData: null\ndata: { ${key}: "" }`,
  empty: () => '{{- if false }}never{{ end }}\n---\n# Only a comment\n',
};

function hookOf({ name, events, weight, policy, isJob, fails }) {
  const annotations = {
    'helm.sh/hook': events.join(),
    'helm.sh/hook-weight': weight,
    'helm.sh/hook-delete-policy': policy,
  };
  const metadata = { name, annotations };
  if (!isJob) return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { revision: '{{ .Release.Revision }}' } };
  const containers = [{ name: 'main', image: fails ? 'fail' : 'run-{{ .Release.Revision }}' }];
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata,
    spec: { template: { spec: { restartPolicy: 'Never', containers } } },
  };
}

/** One hook for each event, some of which also run at another, and a test. They keep their names for the chart's life. */
export const drawHooks = (dice) =>
  [...EVENTS, 'test'].map((event, index) => ({
    name: `hook-${dice.pick(['a', 'b', 'c'])}${index}`,
    events: [...new Set([event, ...EVENTS.filter(() => event !== 'test' && dice.chance(0.25))])],
    weight: dice.pick([undefined, '-5', '0', '2', '10']),
    policy: dice.pick(POLICIES),
    isJob: dice.chance(0.25),
    isInSubchart: dice.chance(0.2),
  }));

/** The next version of a chart. `failsAt` adds a Job that fails at that event. It has all members of the draft `keeps`. */
export function drawDraft(dice, hooks, { version, key, failsAt, keeps }) {
  const failing = {
    name: 'hook-fails',
    events: [failsAt],
    weight: dice.pick(['-9', '1', '99']),
    isJob: true,
    fails: true,
  };
  return {
    version,
    key,
    members: Object.keys(MEMBERS).filter(
      (name) => name === 'values' || keeps?.members.includes(name) || dice.chance(0.7),
    ),
    hooks: [...hooks.filter(() => dice.chance(0.85)), ...(failsAt ? [failing] : [])],
    values: {
      text: `text ${version}`,
      ...(dice.chance(0.5) && { unwanted: null }),
      sub: { enabled: keeps?.values.sub.enabled || dice.chance(0.8) },
      global: { shared: version },
    },
  };
}

export function filesOf({ version, key, members, hooks }) {
  const chart = (name, more?) => JSON.stringify({ apiVersion: 'v2', name, version: `1.${version}.0`, ...more });
  const folderOf = ({ isInSubchart }) => (isInSubchart ? 'charts/sub/templates' : 'templates');
  return {
    'Chart.yaml': chart('seeded', { dependencies: [{ name: 'sub', version: '*', condition: 'sub.enabled' }] }),
    'values.yaml': 'unwanted: default\nkept: 1\n',
    'templates/NOTES.txt': 'Revision {{ .Release.Revision }}',
    'charts/sub/Chart.yaml': chart('sub'),
    'charts/sub/templates/sub.yaml': `${head('ConfigMap', 'sub')}data:\n  shared: "{{ .Values.global.shared }}"`,
    ...Object.fromEntries(members.map((name) => [`templates/${name}.yaml`, MEMBERS[name](key)])),
    ...Object.fromEntries(hooks.map((hook) => [`${folderOf(hook)}/${hook.name}.yaml`, JSON.stringify(hookOf(hook))])),
  };
}
