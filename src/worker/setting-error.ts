import { durationMs } from '../model/input/index.js';
import { setting } from '../support/index.js';

/** A setting of the worker is wrong. The message names the variable, and quotes no value: many are secrets. */
export class SettingError extends Error {
  override name = 'SettingError';
}

export function parseUrl(variable: string, text: string, protocols: string[]): URL {
  const url = URL.parse(text);
  if (url && protocols.includes(url.protocol.slice(0, -1))) return url;
  throw new SettingError(
    `${variable} must be a URL that starts with ${protocols.map((name) => `${name}://`).join(' or ')}`,
  );
}

/** In milliseconds. `given` is the worker's option, which takes the place of the variable. */
export function durationSetting(variable: string, given: string | undefined, fallback: string): number {
  const text = given ?? setting(variable) ?? fallback;
  if (/^\d{1,5}[smhd]$/.test(text)) return durationMs(text);
  throw new SettingError(`${variable} must be a duration such as ${fallback}`);
}
