# Debian, since Temporal's native core needs glibc.
FROM node:20.20.2-bookworm-slim AS base

FROM base AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM base AS helm
ARG TARGETARCH
ARG HELM_ARCHIVE=helm-v4.2.0-linux-${TARGETARCH}.tar.gz
WORKDIR /download
ADD https://get.helm.sh/${HELM_ARCHIVE} https://get.helm.sh/${HELM_ARCHIVE}.sha256sum ./
RUN sha256sum --check ${HELM_ARCHIVE}.sha256sum && tar --extract --strip-components=1 --file ${HELM_ARCHIVE}

FROM base
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates procps \
  && rm -rf /var/lib/apt/lists/*
COPY --from=helm /download/helm /usr/local/bin/helm
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/schema schema
# Node.js looks in /node_modules last, so a provider that is mounted anywhere can import coppice and zod.
RUN ln -s /app/dist/cli/main.js /usr/local/bin/coppice \
  && mkdir /node_modules && ln -s /app /node_modules/coppice && ln -s /app/node_modules/zod /node_modules/zod
ENV NODE_ENV=production
# The image's user "node". Kubernetes can check runAsNonRoot only against a number.
USER 1000:1000
ENTRYPOINT ["coppice"]
CMD ["worker"]
