// gelu(x) = max(x, 0) - |x| Phi(-|x|), and (2 Phi(-a))^(-1/16) is close to a polynomial in a. It is fitted for the
// absolute error of the result, and in the tail for its relative error. Well before a = 32 the power overflows, which
// makes the tail exactly zero.
const float magnitude = clgraft_abs(x0);
const float a = magnitude < 32.0f ? magnitude : 32.0f;
float p = -2.736440550e-5f + a * (8.655120725e-5f + a * (-5.089846045e-6f + a * 1.112377004e-6f));
p = 1.0f + a * (4.987057139e-2f + a * (2.111813864e-2f + a * (3.334411522e-3f + a * p)));
p *= p;
p *= p;
p *= p;
p *= p;
return (x0 < 0.0f ? 0.0f : x0) - 0.5f * (a / p);
