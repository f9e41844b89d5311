# A replica or a recorder. It has no browser, so it cannot crawl or verify. See docs/operating.md.
FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /image/reprise ./cmd/reprise \
 && install -d -o 65532 -g 65532 -m 700 /image/data \
 && install -d -m 1777 /image/tmp \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV REPRISE_HOME=/data/ca REPRISE_DATA=/data
# A recorder's files wait here until the store has them, so give it a volume that outlasts the container.
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/reprise", "--log-format", "json"]
CMD ["--help"]
