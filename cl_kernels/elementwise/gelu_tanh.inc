// The method of gelu_erf.inc, fitted to (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 in place of Phi(x).
const float magnitude = clgraft_abs(x0);
const float a = magnitude < 32.0f ? magnitude : 32.0f;
float p = -1.968708925e-4f + a * (1.309000771e-4f + a * (-2.182165192e-5f + a * 1.769873424e-6f));
p = 1.0f + a * (4.986193521e-2f + a * (2.118941450e-2f + a * (3.074032483e-3f + a * (2.743330951e-4f + a * p))));
p *= p;
p *= p;
p *= p;
p *= p;
return (x0 < 0.0f ? 0.0f : x0) - 0.5f * (a / p);
