import { chromium } from 'playwright-core';
import which from 'which';

const NAMES = [process.env.CHROMIUM_PATH, 'chromium', 'chromium-browser', 'google-chrome'].filter(Boolean);
const OFFLINE = ['--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'];

export const chromiumPath = NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);

/** A page in headless Chromium that reaches nothing but `origin`. */
export async function openPage(origin, { onTestFinished }) {
  if (!chromiumPath) throw new Error('Chromium is not installed. Put it on PATH, or set CHROMIUM_PATH.');
  const browser = await chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', ...OFFLINE] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1200, height: 1000 } });
  page.setDefaultTimeout(60_000);
  await page.route(
    (url) => url.origin !== origin,
    (route) => route.abort(),
  );
  return page;
}
