import { expect, test } from 'vitest';
import { renderPlanMarkdown } from '../../src/cli/render/markdown.js';
import { textOf } from '../../src/cli/render/text.js';
import { emptyReport } from '../../src/model/run/report.js';

const render = (fields) =>
  renderPlanMarkdown({ ...emptyReport('my_shop', 'run-1', 'plan'), planId: 'p1', ...fields })
    .map(textOf)
    .join('\n');

test('a plan in Markdown has a heading, the totals and a coloured list', () => {
  const plan = { create: ['new'], waves: [['a'], ['c']], waits: [{ item: 'c', for: 'a', through: ['b'] }] };
  expect(render(plan).split('\n')).toEqual([
    '### Plan for my\\_shop',
    '',
    '**1 to create, 2 to delete in 2 waves.**',
    '',
    '```diff',
    '  Plan id  p1',
    '',
    'Delete',
    '  Wave 1',
    '-     a',
    '  Wave 2',
    '-     c waits for a, through b',
    '',
    'Create',
    '+   new',
    '```',
  ]);
});

test('no name, note or diff can leave its code block', () => {
  const hostile = '\n```\n````\n</details> @everyone';
  const text = render({ create: [hostile], notes: [hostile], diffs: [{ item: hostile, diff: hostile }] });
  const outside = text.replace(/^(`{5})diff\n.*?\n\1$/gms, '');
  expect(outside).not.toMatch(/everyone|`/);
  expect(text.match(/everyone/g)).toHaveLength(4);
});

test('a large diff is cut to fit a comment', () => {
  const text = render({ update: ['a'], diffs: [{ item: 'a', diff: '+ a line of a manifest\n'.repeat(20_000) }] });
  expect(text.length).toBeLessThan(65_536);
  expect(text).toMatch(/\.\.\. and \d+ more lines\n```\n\n<\/details>$/);
});

test('data and workloads come first in the diff, and a long CRD is folded', () => {
  const items = ['op/CustomResourceDefinition/a.b', 'ConfigMap/n/c', 'op/Deployment/n/d', 'PersistentVolumeClaim/n/p'];
  const diffs = items.map((item, index) => ({ item, diff: `--- live\n-a${'\n+b'.repeat(index === 0 ? 20_000 : 1)}` }));
  const text = render({ update: items, diffs });
  expect([...text.matchAll(/^@@ (.*) @@$/gm)].map(([, item]) => item)).toEqual(items.toReversed());
  expect(text).toContain('20000 lines added and 1 removed');
});
