import { join } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { startCoppice, uniqueName } from '../helpers/coppice.js';
import { linesOf, temporaryFolder } from '../helpers/processes.js';

let coppice;
beforeAll(async () => {
  coppice = await startCoppice();
});
afterAll(() => coppice?.stop());

const UNDO = { onFailure: 'rollback', attempts: 1 };

/** Command items that make the thing that their argument names, in installations that are called by one letter. */
function site(context) {
  const [cwd, prefix] = [temporaryFolder(context), uniqueName()];
  const script = (text, thing) => ['sh', '-c', text, thing];
  return {
    expect: context.expect,
    id: (name) => `${prefix}-${name}`,
    item: (name, thing, fields = {}) => ({
      name,
      ...fields,
      command: {
        cwd,
        apply: script('echo "up $0" >> journal; echo "\\"$0-url\\"" > "$COPPICE_OUTPUT"', thing),
        delete: script('echo "down $0" >> journal', thing),
      },
    }),
    failingAfter: (name) => ({ name: 'failing', dependsOn: [name], command: { apply: ['false'], delete: ['true'] } }),
    apply: (who, items, options?) => coppice.apply({ name: `${prefix}-${who}`, items }, options),
    deletions: () => linesOf(join(cwd, 'journal')).filter((line) => line.startsWith('down')),
  };
}

const complaints = ({ problems }) => problems.map(({ message }) => message).join();

describe.concurrent('a rename without movedFrom', () => {
  it('does not get a protected thing deleted', async (context) => {
    const { expect, item, apply, deletions } = site(context);
    await apply('a', [item('db', 'x', { onOrphan: 'protect' })]);
    await apply('a', [item('database', 'x'), item('other', 'y')]);
    expect((await apply('a', [])).held).toMatchObject([
      { item: 'db' },
      { item: 'database', reason: expect.stringContaining('just what deleting db does, and that is held') },
    ]);
    expect(deletions()).toEqual(['down y']);
  });

  it('is rolled back without deleting the thing', async (context) => {
    const { expect, item, failingAfter, apply, deletions } = site(context);
    await apply('a', [item('db', 'x', { onOrphan: 'abandon' })]);
    const report = await apply('a', [item('database', 'x'), failingAfter('database')], UNDO);
    expect(report).toMatchObject({ state: 'rolled-back', abandoned: ['database'] });
    expect(deletions()).toEqual([]);
  });

  it('is refused also where what it imports from is moved', async (context) => {
    const { expect, item, apply, deletions } = site(context);
    const user = (name) => item(name, '${{ imports.url }}', { imports: ['url'] });
    await apply('a', [item('db', 'x', { exports: { url: '.' } }), user('user')]);
    const moved = item('database', 'x', { exports: { url: '.' }, movedFrom: 'db' });
    expect(complaints(await apply('a', [moved, user('account')]))).toContain('"movedFrom: user"');
    expect(deletions()).toEqual([]);
  });
});

describe.concurrent('a shared thing', () => {
  it('keeps its identity while another installation claims it', async (context) => {
    const { expect, id, item, apply, deletions } = site(context);
    for (const who of ['a', 'b']) await apply(who, [item('db', 'x', { id: id('x') })]);
    expect(complaints(await apply('a', [item('db', 'x', { id: id('y') })]))).toContain('its present path or id');
    expect((await apply('b', [])).released).toEqual(['db']);
    expect(await apply('a', [item('db', 'x', { id: id('y') })])).toMatchObject({ state: 'succeeded', create: [] });
    expect(deletions()).toEqual([]);
  });

  it('is left to the others by an item that becomes another thing', async (context) => {
    const { expect, id, item, apply, deletions } = site(context);
    for (const who of ['a', 'b']) await apply(who, [item('db', 'x', { id: id('x') })]);
    expect(await apply('a', [item('db', 'y', { id: id('y') })])).toMatchObject({ create: ['db'], released: ['db'] });
    await apply('b', []);
    expect(deletions()).toEqual(['down x']);
  });

  it('makes an orphan of the private thing whose place it takes', async (context) => {
    const { expect, id, item, apply, deletions } = site(context);
    await apply('a', [item('db', 'x', { id: id('x') })]);
    await apply('b', [item('db', 'private')]);
    await apply('b', [item('db', 'x', { id: id('x') })]);
    expect(deletions()).toEqual(['down private']);
  });

  it('is deleted with the spec that was last applied to it', async (context) => {
    const { expect, id, item, apply, deletions } = site(context);
    for (const who of ['a', 'b']) await apply(who, [item('db', 'v1', { id: id('x') })]);
    await apply('b', [item('db', 'v2', { id: id('x') })]);
    for (const who of ['b', 'a']) await apply(who, []);
    expect(deletions()).toEqual(['down v2']);
  });

  it('is reported as not restored where a rollback leaves it overwritten', async (context) => {
    const { expect, id, item, failingAfter, apply } = site(context);
    await apply('a', [item('db', 'v1', { id: id('x') })]);
    const report = await apply('b', [item('db', 'v2', { id: id('x') }), failingAfter('db')], { ...UNDO, adopt: true });
    expect(report.rollback.notRestored).toEqual([{ item: 'db', reason: expect.stringContaining('keeps the spec') }]);
  });
});
