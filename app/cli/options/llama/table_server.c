// llama-server's own options.
#include "cli/options/llama/options.h"

// clang-format off
const llama_group LLAMA_SERVER[] = {
    {REFUSED("this command lacks it"), ROWS(
     {"--host", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_HOST"},
     {"--port", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_PORT"},
     {"-a --alias", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_ALIAS"},
     {"--api-key", SERVE, .arity = ONE_VALUE},
     {"--api-key-file", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_API_KEY_FILE"},
     {"--api-prefix", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_API_PREFIX"},
     {"--ui --webui / --no-ui --no-webui", SERVE, NO_VALUE, .variables = "LLAMA_ARG_UI LLAMA_ARG_WEBUI"},
     {"--embedding --embeddings", SERVE, NO_VALUE, .variables = "LLAMA_ARG_EMBEDDINGS"},
     {"--rerank --reranking", SERVE, NO_VALUE, .variables = "LLAMA_ARG_RERANKING"},
     {"--models-dir", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MODELS_DIR"},
     {"--models-preset", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MODELS_PRESET"},
     {"--models-max", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MODELS_MAX"},
     {"--models-autoload / --no-models-autoload", SERVE, NO_VALUE, .variables = "LLAMA_ARG_MODELS_AUTOLOAD"},
     {"--sleep-idle-seconds", SERVE, .arity = ONE_VALUE},
     {"-to --timeout", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_TIMEOUT"})},

    {IDLE("that route is always on"), ROWS(
     {"--metrics", SERVE, NO_VALUE, .variables = "LLAMA_ARG_ENDPOINT_METRICS"})},

    {REFUSED("that route is always on, behind --api-key"), ROWS(
     {"--slots / --no-slots", SERVE, NO_VALUE, .variables = "LLAMA_ARG_ENDPOINT_SLOTS", .neutral = "on"})},

    {IDLE("it is about a GPU's memory; --models-memory limits the server's"), ROWS(
     {"--models-memory-margin", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MODELS_MEMORY_MARGIN"})},

    {IDLE("weft serve has no such setting"), ROWS(
     {"--tags", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_TAGS"},
     {"--threads-http", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_THREADS_HTTP"},
     {"--sse-ping-interval", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_SSE_PING_INTERVAL"},
     {"--props", SERVE, NO_VALUE, .variables = "LLAMA_ARG_ENDPOINT_PROPS"},
     {"--ui-config --webui-config", SERVE, ONE_VALUE,
      .variables = "LLAMA_ARG_UI_CONFIG LLAMA_ARG_WEBUI_CONFIG"},
     {"--ui-config-file --webui-config-file", SERVE, ONE_VALUE,
      .variables = "LLAMA_ARG_UI_CONFIG_FILE LLAMA_ARG_WEBUI_CONFIG_FILE"})},

    {IDLE("--cache-dir keeps prompts on disk"), ROWS(
     {"--slot-save-path", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_SLOT_SAVE_PATH"})},

    {REFUSED("weft speaks plain HTTP on a port of its own; put a proxy such as nginx before it"), ROWS(
     {"--ssl-key-file", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_SSL_KEY_FILE"},
     {"--ssl-cert-file", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_SSL_CERT_FILE"},
     {"--reuse-port", SERVE, NO_VALUE, .variables = "LLAMA_ARG_REUSE_PORT"},
     {"--path", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_STATIC_PATH"},
     {"--connect", SERVE, NO_VALUE, .variables = "LLAMA_ARG_CONNECT"},
     {"--connect-code", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_CONNECT_CODE"})},

    {REFUSED("name the pages that may call weft with --allow-origin"), ROWS(
     {"--cors-origins", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_CORS_ORIGINS", .neutral = "localhost"},
     {"--cors-methods", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_CORS_METHODS"},
     {"--cors-headers", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_CORS_HEADERS"},
     {"--cors-credentials / --no-cors-credentials", SERVE, NO_VALUE,
      .variables = "LLAMA_ARG_CORS_CREDENTIALS", .neutral = "off"})},

    {REFUSED("requests share the context of -c"), ROWS(
     {"--kv-unified-per-slot", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_KV_UNIFIED_PER_SLOT"})},

    {REFUSED("weft runs no tools, and is no proxy"), ROWS(
     {"--tools", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_TOOLS"},
     {"--tools-runtime", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_TOOLS_RUNTIME"},
     {"-ag --agent / -no-ag --no-agent", SERVE, NO_VALUE, .variables = "LLAMA_ARG_AGENT", .neutral = "off"},
     {"--allow-unauthenticated-tools", SERVE, NO_VALUE,
      .variables = "LLAMA_ARG_ALLOW_UNAUTHENTICATED_TOOLS"},
     {"--mcp-servers-config", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MCP_SERVERS_CONFIG"},
     {"--mcp-servers-json", SERVE, ONE_VALUE, .variables = "LLAMA_ARG_MCP_SERVERS_JSON"},
     {"--ui-mcp-proxy --webui-mcp-proxy / --no-ui-mcp-proxy --no-webui-mcp-proxy", SERVE, NO_VALUE,
      .variables = "LLAMA_ARG_UI_MCP_PROXY LLAMA_ARG_WEBUI_MCP_PROXY", .neutral = "off"},
     {"--ui-mcp-proxy-allow-private-urls", SERVE, NO_VALUE,
      .variables = "LLAMA_ARG_UI_MCP_PROXY_ALLOW_PRIVATE_URLS"})},

    {0},
};
// clang-format on
