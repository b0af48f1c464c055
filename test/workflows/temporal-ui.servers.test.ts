import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { connect } from '../../src/client/index.js';
import { packageFile } from '../../src/support/index.js';
import { startTemporalServer } from '../../src/worker/embedded/temporal-server.js';
import { chromiumPath, openPage } from '../helpers/browser.js';
import { createCli } from '../helpers/cli.js';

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
  const server = await startTemporalServer({ ui: true });
  const { address, uiUrl } = server;
  const cli = createCli({ TEMPORAL_ADDRESS: address });
  const client = await connect({ address, uiUrl });
  test.onTestFinished(async () => {
    await Promise.all([cli.close(), client.close()]);
    await server.stop();
  });
  const opening = openPage(uiUrl, test);
  // The worker has its defaults, and the item type of this test.
  await cli.start(['worker', '--provider', packageFile('test/fixtures/journal-provider.js')]).sees('is ready');
  const [journal, obstacle] = [
    join(cli.folder, 'journal'),
    join(cli.folder, cli.write('obstacle', `it is in use:\n${MARKUP}`)),
  ];
  const items = [
    { name: 'web', dependsOn: ['database'], slow: { journal } },
    { name: 'database', dependsOn: ['volume'], attempts: 2, slow: { journal, retriesWhile: obstacle } },
    { name: 'volume', slow: { journal } },
  ];
  await (await client.start({ installation: { name: 'shop', items } })).wait();
  const run = await client.start({ installation: { name: 'shop', items: [] } }, { maxDeletions: 1 });
  await run.wait();

  const page = await opening;
  await page.goto(run.url);
  await page
    .getByRole('link', { name: 'User Metadata' })
    .or(page.getByRole('tab', { name: 'User Metadata' }))
    .first()
    .click();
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
  await page.goto(`${uiUrl}/namespaces/default/workflows?${filter}`);
  await page.getByRole('link', { name: run.workflowId }).first().waitFor();
  await page.goto(run.url);
  await page.getByRole('button', { name: 'Wave 2: delete database' }).waitFor();
  await page.getByRole('button', { name: 'Stuck: see the tab User Metadata' }).waitFor();
  await page.goto(`${page.url().replace(/\/[^/]*$/, '')}/history`);
  await page.getByText('Wave 2: delete database').last().click();
  await page.getByText('Attempt 1 of 2 failed. database: it is in use').first().waitFor();
  // This is where a notification's link leads.
  const [{ details: where }] = (await client.history('shop')).filter(({ type }) => type === 'item.stuck');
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

  rmSync(obstacle);
  await sendSignal(page, 'resume', data);

  expect((await run.wait({ throughWaits: true })).state).toBe('succeeded');
  await page.reload();
  await page.getByRole('main').getByText('Completed', { exact: true }).first().waitFor();
  expect(cli.read('journal').match(/(?<="gone".*"name":")\w+/g)).toEqual(['web', 'database', 'volume']);
  expect(await client.history('shop')).toContainEqual(
    expect.objectContaining({ type: 'signal.resume', items: ['database'], reason: 'sessions closed' }),
  );
});
