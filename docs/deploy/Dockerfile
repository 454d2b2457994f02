# From the top of a git clone:
#   docker build -f docs/deploy/Dockerfile -t shoal .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/shoal ./cmd/shoal && mkdir /out/data

FROM scratch
COPY --from=build /out/shoal /shoal
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV SHOAL_DATA=/data/node SHOAL_LISTEN=0.0.0.0:7420
VOLUME /data
EXPOSE 7420 7421 7421/udp 7422
ENTRYPOINT ["/shoal"]
CMD ["serve"]
