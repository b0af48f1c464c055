// The build keeps this file out of the bundle, whose cached code can only `require`. A user's module may await at its top.
export const importModule = (url: string): Promise<{ default?: unknown }> => import(url);
