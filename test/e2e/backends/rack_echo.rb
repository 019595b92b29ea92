# frozen_string_literal: true

# Usage: ruby rack_echo.rb HOST PORT

require 'json'
require 'rack'
require 'socket'
require 'stringio'
require 'webrick'

def as_utf8(value)
  case value
  when Hash then value.to_h { |key, item| [as_utf8(key), as_utf8(item)] }
  when Array then value.map { |item| as_utf8(item) }
  when String then value.dup.force_encoding('UTF-8').scrub
  else value
  end
end

# Rack has no router. This one compares before it decodes, as that of Rails does.
def route(path)
  case path
  when %r{\A/orders/export/?\z} then ['export', nil]
  when %r{\A/orders/([^/]+)/?\z} then ['order', Rack::Utils.unescape_path(Regexp.last_match(1))]
  when %r{\A/do/([^/]+)/?\z} then ['do', Rack::Utils.unescape_path(Regexp.last_match(1))]
  end
end

def read(request, text)
  is_json = request.media_type == 'application/json' && !text.empty?
  body = is_json ? JSON.parse(text) : request.POST
  # As in Rails, the query wins over JSON.
  merged = is_json && body.is_a?(Hash) ? body.merge(request.GET) : request.params
  { method: request.request_method, tenant: request.get_header('HTTP_X_TENANT'), query: request.GET, body: body, merged: merged }
end

APP = Rack::MethodOverride.new(lambda do |env|
  handler, id = route(env['PATH_INFO'])
  next [404, {}, []] unless handler

  reading = read(Rack::Request.new(env), env['rack.input'].string)
  [200, {}, [JSON.generate(as_utf8(reading.merge(handler: handler, id: id)))]]
end)

# Hands every request to the application, whatever its method.
class Servlet < WEBrick::HTTPServlet::AbstractServlet
  def service(request, response)
    has_body = request['content-length'] || request['transfer-encoding']
    input = StringIO.new((has_body && request.body || '').b)
    env = request.meta_vars.compact.merge('PATH_INFO' => request.request_uri.path, 'rack.input' => input, 'rack.errors' => $stderr)
    response.status, _, parts = APP.call(env)
    response.body = parts.join
  rescue StandardError
    response.status = 400
  end
end

server = WEBrick::HTTPServer.new(
  BindAddress: ARGV[0], Port: Integer(ARGV[1]), AccessLog: [],
  AcceptCallback: ->(socket) { socket.setsockopt(Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1) }
)
server.mount('/', Servlet)
server.start
