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
