// gelu(x) = max(x, 0) - |x| Phi(-|x|), and (2 Phi(-a))^(-1/16) is close to a polynomial in a. It is fitted for the
// absolute error of the result. Well before a = 32 the power overflows, which makes the tail exactly zero.
const float magnitude = clgraft_abs(x0);
const float a = magnitude < 32.0f ? magnitude : 32.0f;
float p = 5.793325909e-5f + a * (4.193095447e-5f + a * 6.270730864e-6f);
p = 1.0f + a * (4.986457154e-2f + a * (2.115548961e-2f + a * (3.251986811e-3f + a * p)));
p *= p;
p *= p;
p *= p;
p *= p;
return (x0 < 0.0f ? 0.0f : x0) - 0.5f * (a / p);
