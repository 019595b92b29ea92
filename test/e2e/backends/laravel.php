<?php

// Laravel's request and Symfony's router, for "php -S". Both are on the include_path.

declare(strict_types=1);

use Illuminate\Http\Request;
use Symfony\Component\Routing\Exception\ResourceNotFoundException;
use Symfony\Component\Routing\Matcher\UrlMatcher;
use Symfony\Component\Routing\RequestContext;
use Symfony\Component\Routing\Route;
use Symfony\Component\Routing\RouteCollection;

// Debian's own loaders want the rest of Laravel. Three of its packages share one namespace.
spl_autoload_register(function (string $class): void {
    foreach (['Support', 'Collections', 'Macroable'] as $package) {
        $file = str_replace(['Illuminate\\Support', '\\'], ["Illuminate/$package", '/'], $class) . '.php';
        if (stream_resolve_include_path($file) !== false) {
            require_once $file;
            return;
        }
    }
});
require_once 'Illuminate/Collections/helpers.php';
require_once 'Illuminate/Support/helpers.php';
require_once 'Symfony/Contracts/Deprecation/function.php';

$routes = new RouteCollection();
$routes->add('export', new Route('/orders/export'));
$routes->add('order', new Route('/orders/{id}'));
$routes->add('do', new Route('/do/{id}'));

$request = Request::capture();
try {
    $match = (new UrlMatcher($routes, new RequestContext()))->match(rtrim($request->getPathInfo(), '/'));
} catch (ResourceNotFoundException) {
    http_response_code(404);
    exit;
}
echo json_encode([
    'handler' => $match['_route'],
    'method' => $request->method(),
    'id' => $match['id'] ?? null,
    'tenant' => $request->header('x-tenant'),
    'query' => $request->query(),
    'body' => $request->isJson() ? $request->json()->all() : $_POST,
    'merged' => $request->input(),
], JSON_INVALID_UTF8_SUBSTITUTE | JSON_THROW_ON_ERROR);
