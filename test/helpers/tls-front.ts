import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { execa } from 'execa';

const UNAUTHENTICATED = '16';

/** Stands before a Temporal server on loopback, and lets through only calls with its client certificate and API key. */
export async function startTlsFront(folder, temporalAddress) {
  const file = (name) => join(folder, name);
  const issue = (name, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', `${name}.key`];
    return execa('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...more], {
      cwd: folder,
    });
  };
  await issue('ca');
  const leaf = ['-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'basicConstraints=CA:FALSE'];
  await issue('server', ...leaf, '-addext', 'subjectAltName=DNS:temporal.test');
  await issue('client', ...leaf);

  const apiKey = 'the-api-key';
  const [ca, cert, key] = ['ca.pem', 'server.pem', 'server.key'].map((name) => readFileSync(file(name)));
  const upstream = connect(`http://${temporalAddress}`).on('error', () => {});
  const server = createSecureServer({ ca, cert, key, requestCert: true, rejectUnauthorized: true });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = {
        'content-type': 'application/grpc',
        'grpc-status': UNAUTHENTICATED,
        'grpc-message': 'wrong key',
      };
      return stream.respond(refusal, { endStream: true });
    }
    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    call.on('trailers', (received) => {
      trailers = received;
    });
    call.on('response', (response) => {
      if (stream.closed) return;
      if (response['grpc-status']) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close()).pipe(call);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('ca.pem'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: file('client.pem'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: file('client.key'),
    },
    stop() {
      upstream.destroy();
      server.close();
    },
  };
}
