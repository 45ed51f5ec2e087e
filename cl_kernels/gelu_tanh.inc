// The method of gelu_erf.inc, fitted to (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 in place of Phi(x).
const float magnitude = clgraft_abs(x0);
const float a = magnitude < 32.0f ? magnitude : 32.0f;
float p = -1.025200254e-4f + a * (7.494208694e-5f + a * 2.341861000e-5f);
p = 1.0f + a * (4.987569526e-2f + a * (2.108625136e-2f + a * (3.356050467e-3f + a * p)));
p *= p;
p *= p;
p *= p;
p *= p;
return (x0 < 0.0f ? 0.0f : x0) - 0.5f * (a / p);
