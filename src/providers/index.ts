export { builtInProviders } from './built-in.js';
