const SECRET_NAME =
  /pass(?!ive|through)|pwd|secret|token|credential|private|key(?!cloak|word|space)|auth$|dsn$|connection_?string/i;

/** Whether a parameter or value of this name is taken for a secret, and masked. */
export const isSecretName = (name: string): boolean => SECRET_NAME.test(name);

/** As in `existingSecret` and `secretName`, which only point at a secret. */
export const isPointerName = (name: string): boolean => /^existing|(names?|refs?|pullsecrets|topologykey)$/i.test(name);
