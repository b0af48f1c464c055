import { expect, it } from 'vitest';
import { chromiumPath, openPage } from '../helpers/browser.js';
import { startCoppice } from '../helpers/coppice.js';
import { createWorld } from '../helpers/world.js';

const MARKUP = '<b>2</b> *open* "sessions" [x](/y) `a` ``b`` --force _c_ | &amp; https://db.test/a \\';

async function sendSignal(page, name, data) {
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
  await dialog.getByRole('button', { name: 'Select a signal' }).click();
  await dialog.getByRole('option', { name: new RegExp(`^${name}`) }).click();
  const editor = dialog.locator('[contenteditable=true]');
  await editor.fill(JSON.stringify(JSON.parse(data)));
  // Leaving the editor spreads the data over several lines, which moves the button from under a click.
  await editor.blur();
  await editor.locator('.cm-line').nth(2).waitFor();
  await dialog.getByRole('button', { name: 'Submit' }).click();
  await dialog.waitFor({ state: 'hidden' });
}

it('shows what a plan deletes and why its run is stuck, as plain text, and approves and resumes it', async (test) => {
  test.skip(!chromiumPath && !process.env.CI, 'Chromium is not on PATH, and CHROMIUM_PATH is not set');
  const world = createWorld();
  const coppice = await startCoppice({ server: { ui: true }, worker: { providers: world.providers } });
  test.onTestFinished(() => coppice.stop());
  const opening = openPage(coppice.uiUrl, test);
  const w = world.of('shop');
  await coppice.apply(w.graph('web>database database>volume volume', { '*': { type: 'slow' } }));
  w.refuse('delete', 'database', `it is in use:\n${MARKUP}`);
  const run = await coppice.start(w.graph(''), { maxDeletions: 1 });
  await run.wait();

  const page = await opening;
  const { runId } = await coppice.temporal.workflow.getHandle(run.workflowId).describe();
  await page.goto(`${run.url}/${runId}/user-metadata`);
  const approval = page.frameLocator('iframe[src*="approval"]');
  await approval.getByText('It deletes 3 items').waitFor();
  const deletions = await approval.getByRole('listitem').allTextContents();
  expect(deletions.slice(0, 3).map((line) => line.trim())).toEqual([
    'Wave 1: web',
    'Wave 2: database',
    'Wave 3: volume',
  ]);
  await sendSignal(page, 'approve', await approval.locator('pre').textContent());
  await expect.poll(async () => (await run.wait()).state).toBe('stuck');

  const filter = new URLSearchParams({ query: 'CoppiceState="stuck" AND ExecutionStatus="Running"' });
  await page.goto(`${coppice.uiUrl}/namespaces/default/workflows?${filter}`);
  await page.getByRole('link', { name: run.workflowId }).first().waitFor();
  await page.goto(run.url);
  await page.getByRole('button', { name: 'Wave 2: delete database' }).waitFor();
  await page.getByRole('button', { name: 'Stuck: see the tab User Metadata' }).waitFor();
  // This is where a notification's link leads.
  const [{ details: where }] = (await coppice.client.history('shop')).filter(({ type }) => type === 'item.stuck');
  await page.goto(`${run.url}/${where.runId}/user-metadata`);

  const details = page.frameLocator('iframe[src*="stuck"]');
  await details.getByRole('heading', { name: 'The update of shop is stuck' }).waitFor();
  expect(await details.locator('p', { hasText: 'Cannot delete' }).textContent()).toBe(
    `Cannot delete database, which blocks volume.\nReason: it is in use: ${MARKUP}`,
  );
  expect(await details.locator('a, b, em').count()).toBe(0);
  await details.getByText('go on to delete volume').waitFor();
  const rows = await details.getByRole('row').allTextContents();
  expect(rows.map((row) => row.replace(/\s+/g, ' ').trim())).toEqual([
    'Wave To delete Done',
    '1 of 3 web 1 of 1',
    '2 of 3 database 0 of 1, 1 stuck',
    '3 of 3 volume 0 of 1',
  ]);
  const data = (await details.locator('pre').first().textContent()).trim().replace('""', '"sessions closed"');

  w.mend('delete', 'database');
  await sendSignal(page, 'resume', data);

  expect((await run.wait({ throughWaits: true })).state).toBe('succeeded');
  await page.reload();
  await page.getByRole('main').getByText('Completed', { exact: true }).first().waitFor();
  expect(w.present()).toEqual([]);
  expect(await coppice.client.history('shop')).toContainEqual(
    expect.objectContaining({ type: 'signal.resume', items: ['database'], reason: 'sessions closed' }),
  );
});
